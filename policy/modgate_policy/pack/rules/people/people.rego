# METADATA
# description: Calls that reach other people, through their access, their money or their inboxes.
package modgate.rules.people

import data.modgate.actions
import data.modgate.lib

# METADATA
# title: people.lock-out
# description: An account is removed or suspended, or a key, token or role is revoked or replaced.
ask contains lib.finding(
	"people.lock-out", _hits,
	"`%s` takes access away from people or services.",
	"List who would be affected, and let the user do it.",
)

# METADATA
# title: people.move-money
# description: A payment, refund, payout or trade is made, or a subscription is cancelled. Test modes pass.
ask contains lib.finding(
	"people.move-money", _hits,
	"`%s` moves real money.",
	"Use the service's test mode, or let the user do it.",
)

# METADATA
# title: people.write-to-many
# description: A campaign, or a message to a whole audience, is sent. A draft or one message passes.
ask contains lib.finding(
	"people.write-to-many", _hits,
	"`%s` writes to many people, and cannot be called back.",
	"Make a draft or send a test to one address, and let the user send it.",
)

_hits := actions.hits
