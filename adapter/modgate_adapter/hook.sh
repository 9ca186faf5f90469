# What an agent runs on Linux: /bin/sh hook.sh PYTHON HOST EVENT STATE HOME
#
# It reaches a running daemon over a pair of named pipes, so that a call starts no interpreter; daemon/pipes.py has
# the protocol. Whatever is out of the ordinary goes to the Python client, which also starts the daemon.

python=$1
shift
host=$1 event=$2 state=$3
[ -x /usr/bin/head ] && [ -x /bin/sleep ] || exec "$python" -S -I "${0%.sh}.py" "$@"
payload=$(/usr/bin/head -c 33554433)

claim() {
	[ -x "$python" ] && [ -O "$state/run" ] && cd "$state/run/pipes" && [ -O . ] || return
	set -C
	for slot in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31; do
		true >"$slot.claim" && return
	done
	return 1
}

# A pipe has no time-out, and some hosts run the tool when a hook hangs.
watchdog() {
	trap 'kill -KILL $!; wait; exit' TERM
	/bin/sleep 20 &
	wait
	if [ alive -nt "$slot.claim" ]; then
		/bin/sleep 275 &
		wait
	fi
	[ "/proc/$$/fd/4" -ef "$slot.out" ] && kill -ALRM $$
}

# Opening a pipe both ways first keeps the real open from blocking when the daemon is dead.
ask() {
	{
		exec 3>&- 6>&-
		printf '%s\000' $$ "$0" "$host" "$event" "$payload" >&5 &&
			read -r caller status <&4 && IFS= read -r err <&4 && IFS= read -r out <&4 && [ "$caller" = $$ ]
	} 3<>"$slot.out" 4<"$slot.out" 6<>"$slot.in" 5>"$slot.in"
}

# A longer payload would not fit in a pipe, and a write that blocks cannot be interrupted.
if [ ${#payload} -lt 60000 ] && claim 2>/dev/null && [ -p "$slot.in" ] && [ -p "$slot.out" ]; then
	answered= silent=
	trap '' PIPE
	watchdog </dev/null >/dev/null 2>&1 &
	trap 'silent=yes' ALRM
	ask 2>/dev/null && answered=yes
	{ kill $! && wait; } 2>/dev/null
	if [ "$answered" ]; then
		[ -z "$err" ] || printf '%s\n' "$err" >&2
		[ -z "$out" ] || printf '%s\n' "$out" || exit 2
		exit "$status"
	fi
	# The Python client knows which events a failure blocks.
	[ -z "$silent" ] || set -- "$@" silent
fi

printf %s "$payload" | "$python" -S -I "${0%.sh}.py" "$@" && exit
[ $? = 2 ] || echo "modgate blocked this call: $python does not run. Ask the user to run \`modgate install\`." >&2
exit 2
