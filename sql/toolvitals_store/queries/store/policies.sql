SELECT agent, environment, body FROM documents FINAL WHERE kind = 'policy'
