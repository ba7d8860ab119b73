-- The same choice of tool over rows of `calls`, where invented names are not yet grouped.
({tool:String} = '' OR tool = {tool:String} OR ({tool:String} = '(unknown)' AND has(findings, 'unknown_tool')))
