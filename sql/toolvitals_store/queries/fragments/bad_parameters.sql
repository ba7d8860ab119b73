(has(findings, 'malformed_arguments') OR has(findings, 'truncated')
    OR has(findings, 'schema_violation') OR has(findings, 'bad_format'))
