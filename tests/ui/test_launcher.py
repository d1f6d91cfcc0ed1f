import socket
import subprocess
import sys
from http.client import HTTPConnection

import psutil
import pytest

from tokenloom.errors import TokenloomError
from tokenloom.ui import launcher

# Reports any attempt to reach or look up another machine, and lets none through.
WATCHED = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        if "127.0.0.1" not in str(arguments) and "localhost" not in str(arguments):
            print("reached", arguments, flush=True)
            raise OSError("refused by the test")

sys.addaudithook(refuse)
from tokenloom.ui.launcher import launch
launch(port=0, open_browser=False)
"""


def test_a_port_in_use_is_a_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(TokenloomError, match=f"Port {port} is in use.*`port=`"):
            launcher.launch(port=port, open_browser=False)


def test_without_a_port_the_next_free_one_is_taken():
    with (
        launcher._listen("127.0.0.1", None) as first,
        launcher._listen("127.0.0.1", None) as second,
    ):
        assert 8501 <= first.getsockname()[1] < second.getsockname()[1]


def test_it_listens_on_loopback_and_refuses_other_sites_without_asking_the_internet(tmp_path):
    command = [sys.executable, "-c", WATCHED]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, encoding="utf-8") as app:
        try:
            address = app.stdout.readline().strip().rpartition("/")[2]
            sockets = psutil.Process(app.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            connection = HTTPConnection(address, timeout=120)
            handshake = {
                "Connection": "Upgrade",
                "Upgrade": "websocket",
                "Sec-WebSocket-Version": "13",
                "Sec-WebSocket-Key": "dG9rZW5sb29tIHRlc3RzIQ==",
                "Origin": "https://elsewhere.example",
            }
            connection.request("GET", "/_stcore/stream", headers=handshake)
            assert connection.getresponse().status == 403
            connection.close()
        finally:
            app.terminate()
        assert app.stdout.read() == ""
