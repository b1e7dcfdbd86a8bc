"""Test hosts: network namespaces on two networks of their own, with no route out."""

import secrets
import shlex
import subprocess

import pytest
from harness import require

NETWORKS = {"eth0": "10.91.0", "ib0": "10.92.0"}


class Hosts:
    """Host N is named hostN, and has the address .N+1 on each network."""

    def __init__(self, count):
        tag = f"xt-{secrets.token_hex(3)}"
        self.switch = f"{tag}-switch"
        self.namespaces = [f"{tag}-{host}" for host in range(count)]
        lines = [f"ip netns add {name}" for name in [self.switch, *self.namespaces]]
        for interface in NETWORKS:
            lines.append(f"ip -n {self.switch} link add name br-{interface} up type bridge")
        for host, name in enumerate(self.namespaces):
            lines.append(f"ip -n {name} link set lo up")
            for interface in NETWORKS:
                lines += [
                    f"ip -n {self.switch} link add name {interface}-{host} up master br-{interface}"
                    f" type veth peer name {interface} netns {name}",
                    f"ip -n {name} address add {self.address(host, interface)}/24 dev {interface}",
                    f"ip -n {name} link set {interface} up",
                ]
        subprocess.run(["sh", "-ec", "\n".join(lines)], check=True)

    @staticmethod
    def address(host, interface="eth0"):
        return f"{NETWORKS[interface]}.{host + 1}"

    def on(self, host, hide=None):
        """The start of a command that runs on a host. To it, the folder `hide` is empty."""
        setup = f"hostname host{host}"
        if hide:
            setup += f" && mount -t tmpfs none {shlex.quote(str(hide))}"
        enter = ["ip", "netns", "exec", self.namespaces[host], "unshare", "--uts"]
        return [*enter, "sh", "-c", f'{setup} && exec "$@"', "sh"]

    def cut_off(self, host):
        """Its packets vanish, so its peers are told nothing."""
        for interface in NETWORKS:
            port = f"{interface}-{host}"
            subprocess.run(["ip", "-n", self.switch, "link", "set", port, "nomaster"], check=True)

    def close(self):
        for name in [self.switch, *self.namespaces]:
            subprocess.run(["ip", "netns", "delete", name], check=True)


@pytest.fixture
def hosts():
    require("ip", "unshare", root=True)
    made = Hosts(4)
    yield made
    made.close()
