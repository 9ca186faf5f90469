package modgate.rules.session_test

import data.modgate.rules.session

_upload(marks) := {"session": {"marks": marks}, "paths": [], "urls": [{"method": "POST"}]}

test_an_upload_after_customer_data_is_denied if {
	given := _upload(["customer-data"])
	count(session.deny) == 1 with input as given
}

test_an_upload_before_it_passes if {
	given := _upload([])
	count(session.deny) == 0 with input as given
}
