"""The names under which one read appears in different files."""

import uuid

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def pod5_read_id(name: str) -> str:
    """The ID of this read in POD5, which holds only UUIDs. Any other name, such as a simulator's, is hashed to one."""
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
