package modgate.rules.acme.cluster_test

import data.modgate.rules.acme.cluster

test_the_reason_names_the_cluster if {
	some finding in cluster.deny with input as {"commands": [{"name": "kubectl", "flags": ["--context=prod-eu"]}]}
	finding.reason == "prod-eu is a production cluster."
}

test_other_contexts_pass if {
	count(cluster.deny) == 0 with input as {"commands": [{"name": "kubectl", "flags": ["--context=dev"]}]}
}
