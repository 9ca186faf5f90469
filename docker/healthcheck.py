"""Exit 0 while the core in this container is healthy."""

import http.client
import os
import ssl
import sys

if os.environ.get("MODGATE_CORE_TLS_CERT"):
    # The certificate names the host that devices know, which is not this address.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", 8420, timeout=4, context=context)
else:
    connection = http.client.HTTPConnection("127.0.0.1", 8420, timeout=4)
connection.request("GET", "/healthz")
sys.exit(connection.getresponse().status != 200)
