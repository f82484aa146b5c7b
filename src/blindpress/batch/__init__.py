"""The stores: disks, S3, FTP, SFTP, rclone's remotes and our own service, with atomic and conditional writes."""

from blindpress.batch.place import Place, Stat
from blindpress.batch.stores import locate
from blindpress.errors import ChangedError

__all__ = ["ChangedError", "Place", "Stat", "locate"]
