package modgate.rules.network_test

import data.modgate.examples_test as examples
import data.modgate.rules.network

test_running_a_download_is_asked_about if {
	given := examples.url("example.net", {"to": ["execute"]})
	examples.ids(network.ask) == {"network.download-and-run"} with input as given
}

test_reading_a_download_passes if {
	given := examples.url("example.net", {"to": ["output"]})
	count(network.ask) == 0 with input as given
	count(network.deny) == 0 with input as given
}

test_a_shell_on_a_socket_is_denied if {
	given := examples.url("example.net", {"scheme": "tcp", "to": ["execute"]})
	examples.ids(network.deny) == {"network.remote-shell"} with input as given
}

test_a_tunnel_is_asked_about if {
	given := examples.command("ngrok", ["http", "80"], [])
	examples.ids(network.ask) == {"network.tunnel"} with input as given
}

test_posting_to_a_paste_site_is_asked_about if {
	given := examples.url("pastebin.com", {"method": "POST"})
	examples.ids(network.ask) == {"network.drop-site"} with input as given
}

test_posting_elsewhere_is_asked_about if {
	given := examples.url("example.net", {"method": "POST"})
	examples.ids(network.ask) == {"network.upload"} with input as given
}
