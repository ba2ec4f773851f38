"""Tells this machine from others, for the rule that no secret leaves it unencrypted."""

from ipaddress import ip_address


def is_this_machine(host: str) -> bool:
    """No name is looked up, since the answer could change between the check and the request."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
