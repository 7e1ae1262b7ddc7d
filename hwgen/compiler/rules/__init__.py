"""Applying rewrite rules to each module's body, before it is optimised or given stages.

1. `opening` merges into a body the instances that a match may reach into.
2. `patterns` turns a rule's first half into terms, and `matching` finds those in the body.
3. `tracing` runs the rule at the types of a match, and `applying` puts its second half there.
4. `proving` shows that the two halves are equal at those types.

`rewriter` takes a body through these steps, and `usage` adds up what they did to a whole design.
"""
