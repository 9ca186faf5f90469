"""A reader of Rego v1 that keeps line numbers. regopy offers no syntax tree, and OPA is not there at run time."""
