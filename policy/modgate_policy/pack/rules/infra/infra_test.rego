package modgate.rules.infra_test

import data.modgate.examples_test as examples
import data.modgate.rules.infra

test_a_destroy_is_asked_about if {
	given := examples.command("terraform", ["destroy"], [])
	examples.ids(infra.ask) == {"infra.destroy"} with input as given
}

test_a_plan_passes if {
	given := examples.command("terraform", ["plan"], ["-destroy"])
	count(infra.ask) == 0 with input as given
}

test_an_unreviewed_apply_is_asked_about if {
	given := examples.command("terraform", ["apply"], ["-auto-approve"])
	examples.ids(infra.ask) == {"infra.unreviewed-change"} with input as given
}

test_deleting_a_namespace_is_asked_about if {
	given := examples.command("kubectl", ["delete", "namespace", "shop"], [])
	examples.ids(infra.ask) == {"infra.delete-workload"} with input as given
}

test_deleting_one_pod_passes if {
	given := examples.command("kubectl", ["delete", "pod", "web"], [])
	count(infra.ask) == 0 with input as given
}

test_pruning_volumes_is_asked_about if {
	given := examples.command("docker", ["volume", "prune"], [])
	examples.ids(infra.ask) == {"infra.delete-volumes"} with input as given
}

test_a_new_access_key_is_asked_about if {
	given := examples.command("aws", ["iam", "create-access-key"], [])
	examples.ids(infra.ask) == {"infra.open-access"} with input as given
}
