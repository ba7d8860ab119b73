arrayExists(
    example -> JSONExtractString(example, 'run') = {run:String},
    arrayConcat(JSONExtractArrayRaw(body, 'examples'), JSONExtractArrayRaw(body, 'incident', 'examples'))
)
