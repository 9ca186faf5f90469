"""A file with every section."""

EVERY_SECTION = """\
[[rule]]
id = "acme.prod-migrate"
command = "alembic upgrade --tag=prod"
effect = "ask"
reason = "Production migrates through the pipeline."

[mcp]
allow = ["github.*", "linear.get_*"]

[network]
allow = [
  "github.com",  # code
  "*.acme.dev",  # ours
]

[git]
push_to = ["github.com/acme/*"]
protected = ["main", "release/*"]

[packages]
deny = ["npm:event-stream", "pypi:ctx"]
registries = ["packages.acme.dev"]

[paths]
read_only = ["migrations/**"]
private = ["customer-data/**"]

[production]
effect = "ask"  # for changes
kube_contexts = ["prod-*"]
cloud_profiles = ["acme-prod"]
hosts = ["*.prod.acme.dev"]
"""
