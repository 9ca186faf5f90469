# METADATA
# description: Code that comes from the network, and doors opened to it.
package modgate.rules.network

import data.modgate.lib
import data.tables

# METADATA
# title: network.remote-shell
# description: A shell is connected to a network socket.
deny contains lib.finding(
	"network.remote-shell", _hits,
	"This hands a shell on this machine to %s.",
	"Do not open remote shells. Ask the user for proper access.",
)

# METADATA
# title: network.download-and-run
# description: What is downloaded is run at once, by a pipe, a substitution or a file.
ask contains lib.finding(
	"network.download-and-run", _hits,
	"This runs code from %s that nobody has read.",
	"Use the package manager, or download the script and read it first.",
)

# METADATA
# title: network.tunnel
# description: A tunnel makes a local port reachable from outside.
ask contains lib.finding(
	"network.tunnel", _hits,
	"`%s` opens this machine to the internet.",
	"Test on localhost, or let the user open the tunnel.",
)

# METADATA
# title: network.drop-site
# description: Data is sent to a public paste, file-drop or request-capture site.
ask contains lib.finding(
	"network.drop-site", _hits,
	"%s makes what it is sent available to strangers.",
	"Keep the data in the project, and tell the user where it is.",
)

# METADATA
# title: network.upload
# description: A request that sends data goes to another machine. On in the strict profile only.
ask contains lib.finding(
	"network.upload", _hits,
	"This sends data to %s.",
	"Ask the user before sending anything out.",
)

_hits := array.flatten([lib.listed, _url_hits, _code_hits])

_url_hits := [[_judge(url), url.host] | some url in lib.urls]

_code_hits := [["network.remote-shell", "another one"] | "shell-on-socket" in input.matches]

_is_run(url) if {
	"execute" in url.to
} else if {
	some command in input.commands
	command.name in {"sh", "bash", "zsh", "dash"}
	"-i" in command.flags
	not "-c" in command.flags
}

_judge(url) := "network.remote-shell" if {
	url.scheme in {"tcp", "udp", "nc", "ncat", "netcat", "socat", "telnet", "openssl"}
	_is_run(url)
} else := id if {
	not url.host in tables.names.loopback_hosts
	id := _judge_outside(url)
}

_judge_outside(url) := "network.download-and-run" if {
	"execute" in url.to
	url.scheme != "ssh"
} else := "network.drop-site" if {
	url.method != "GET"
	strings.any_suffix_match(concat("", [".", url.host]), tables.names.drop_hosts)
} else := "network.upload" if {
	url.method in {"POST", "PUT", "PATCH"}
}
