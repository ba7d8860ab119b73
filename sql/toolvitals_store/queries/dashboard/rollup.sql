-- The rows of a call rollup that a page is about.
{rollup:Identifier} FINAL WHERE $filters AND ({tool:String} = '' OR tool = {tool:String})
