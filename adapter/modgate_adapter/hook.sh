# The hook client that an agent runs. Its arguments are PYTHON HOST EVENT STATE HOME.
#
# It reaches a running daemon over a pair of named pipes, so that a call starts no interpreter. transport/pipes.py
# describes the protocol. Anything out of the ordinary goes to the Python client, which also starts the daemon.
#
# It must work in dash and in the bash 3.2 of macOS. Each process that it starts adds about a tenth to a call's time,
# so an ordinary call starts only one.

# The agent's environment must neither replace a builtin nor carry our variables to the programs that we start.
unset -f cd printf read test true 2>/dev/null
unset payload out err

# A hook entry in the agent's settings reads this file into its own shell. Its first arguments say how to fail if the
# Python client cannot run either, and transport/command.py builds them. Older entries and our plugins run this file as
# a script, without those arguments.
case $1 in
[02])
	# Another agent may run Claude Code's entry in zsh, whose rules differ.
	test -z "$ZSH_VERSION" || { unset ZSH_VERSION && exec /bin/sh "$4" "$@"; }
	failure=$1 message=$2 reply=$3 script=$4
	shift 4
	;;
*)
	failure=2 reply= script=$0
	message="modgate blocked this call: $1 does not run. Ask the user to run \`modgate install\`."
	;;
esac
python=$1 host=$2 event=$3 state=$4 folder=$PWD client=${script%.sh}.py
test -x /usr/bin/head || test ! -x "$python" || exec "$python" -S -I "$client" "$host" "$event" "$state" "$5"
payload=$(export LC_ALL=C && exec /usr/bin/head -c 33554433)

# The environment only suggests a user's name. The home comes from the system's list of users, and must be our own.
is_our_name() {
	case $1 in '' | [!A-Za-z_]* | *[!A-Za-z0-9._@-]*) return 1 ;; esac
	eval "home=~$1"
	test "${home#/}" != "$home" && test -O "$home"
}

# A managed entry has `-` for STATE. state/places.py has the same defaults.
find_state() {
	test "$state" = - || return 0
	is_our_name "$USER" || is_our_name "${HOME##*/}" || is_our_name "$(/usr/bin/id -un)" || return
	state=$home/.local/share/modgate
	test ! -d /System/Library || state="$home/Library/Application Support/modgate"
}

claim_slot() {
	test -O "$state/run" && cd "$state/run/slots" && test -O . || return
	PWD=$folder
	set -C
	for slot in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31; do
		true >"$slot.claim" && break
	done && test -p "$slot.in" && test -p "$slot.out"
}

# `read` takes one byte at a time, so `head` reads a long reply. The tab at its end shows that it is whole.
read_reply() {
	read -r caller status length <&4 && test "$caller" = $$ && IFS= read -r err <&4 || return
	if test "$length" -lt 2000; then
		IFS= read -r out <&4
	else
		out=$(/usr/bin/head -n 1 <&4)
		case $out in *'	') ;; *) return 1 ;; esac
	fi
}

# Opening a pipe both ways first keeps the real open from blocking when the daemon is dead. Nothing here needs a
# time-out: a daemon that hangs is killed by its watchdog, and that closes its ends of the pipes.
ask() {
	{
		exec 3>&- 6>&-
		{ printf '%s\000' $$ "$script" "$host" "$event" "$1" "$payload" && export -p && printf '\000'; } >&5 && read_reply
	} 3<>"$slot.out" 4<"$slot.out" 6<>"$slot.in" 5>"$slot.in"
}

trap '' PIPE
if { test -x "$python" && find_state && claim_slot && ask "$4"; } 2>/dev/null; then
	test -z "$err" || printf '%s\n' "$err" >&2
	test -z "$out" || printf '%s\n' "$out" || exit "$failure"
	exit "$status"
fi
# bash 3.2 keeps the text that it failed to write, and would put it in front of the reply.
printf '\n' >/dev/null

if test -x "$python" && test -r "$client"; then
	printf %s "$payload" 2>/dev/null | "$python" -S -I "$client" "$host" "$event" "$4" "$5" && exit
	test $? != 2 || exit "$failure"
fi
printf '%s\n' "$message" >&2
test -z "$reply" || printf '%s\n' "$reply"
exit "$failure"
