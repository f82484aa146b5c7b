"""What an archive owes its owner, for the random histories of archive/test_model.py."""

from collections import defaultdict


class Oracle:
    """What is owed, by what the machines did and what they were told. A *copy* is a path and a content."""

    def __init__(self):
        self.owed = {}  # for each copy: None, or the true time from which it may be let go
        self.ever = set()
        self.held = defaultdict(set)  # the copies that each machine has backed up or restored, and may still end
        self.heirs = {}  # the content that took each copy's place
        self.nameless = set()  # the contents whose paths a lost record may have taken with it

    def before_backup(self, machine, here, options, now):
        """Even a run that is killed, or that fails, may have recorded what has changed."""
        self.release_changed(self.held[machine], here, options, now)

    def release_changed(self, held, here, options, now):
        may_change = any(options.get(name) for name in ("update", "mirror", "force"))
        for path, content in held:
            if options.get("exclude") and path.startswith("a/"):
                continue
            if here.get(path) != content and (may_change if path in here else options.get("mirror")):
                self.release((original(path), content), now, heir=here.get(path))

    def after_backup(self, machine, here, outcomes):
        for outcome in outcomes:
            path = outcome.path
            if outcome.error or not outcome.counted or path not in here:
                continue
            copy = original(path), here[path]
            if outcome.value == "stale":
                assert copy in self.ever, f"{copy} is not stale"
            else:
                self.owed[copy] = None
                self.heirs.pop(copy, None)
                self.ever.add(copy)
            self.held[machine] = {each for each in self.held[machine] if each[0] != path} | {(path, here[path])}

    def release(self, copy, now, heir=None):
        self.ever.add(copy)
        for other in self.owed:
            is_meant = other == copy or (other[1] == copy[1] and copy[1] in self.nameless)
            if is_meant and self.owed[other] is None:
                self.owed[other] = now
                self.heirs[other] = heir if other == copy else None

    def expire(self, before, sound):
        """What has taken a copy's place must be sound, or have been let go itself."""
        wanted = {content for (_, content), since in self.owed.items() if since is None}
        for copy, since in list(self.owed.items()):
            heir = self.heirs.get(copy)
            if since is not None and since <= before and (heir not in wanted or heir in sound):
                del self.owed[copy]


def original(path):
    """A restore gives a conflict a name of its own."""
    return path.split(".conflict-")[0] + ".jpg" if ".conflict-" in path else path
