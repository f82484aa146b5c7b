"""blindpress view"""

import gc
import secrets

from blindpress.batch import locate
from blindpress.cli import keyring, listening, messages
from blindpress.cli.options import KeyFile, Threads
from blindpress.errors import UsageError
from blindpress.parallel import thread_count


def run(
    store: str,
    /,
    *,
    key: KeyFile,
    model: keyring.ModelFile = None,
    port: listening.Port | None = None,
    threads: Threads = None,
) -> None:
    """Browse, check and save what is stored, and plan what to shrink, in a page that only you can open.

    Parameters
    ----------
    store
        A folder, or a URL such as s3://bucket/photos.
    port
        By default, the same each time for this store and key. 0 takes any that is free.
    """
    from blindpress.viewer.addresses import Addresses
    from blindpress.viewer.app import create_app
    from blindpress.viewer.routes import Viewer

    folder, token = locate(store), secrets.token_urlsafe(24)
    if not ((stat := folder.stat()) and stat.folder):
        raise UsageError(f"there is no folder at {store}", "give the folder that holds the encrypted files")
    models = keyring.load_models(key, model)
    with listening.listen("127.0.0.1", Addresses(models.key).port_for(folder) if port is None else port) as listener:
        viewer = Viewer(folder, models, key.absolute(), token, thread_count(threads))
        viewer.warm_up()
        gc.freeze()  # Each full collection would otherwise walk the catalogue and the compiler, and stall the page.
        # The browser is not started for the owner: its arguments, and so the token, would be visible to other users.
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/#token={token}", flush=True)
        messages.say("open that address in a browser, and keep it to yourself; Ctrl-C stops the viewer")
        listening.serve(create_app(viewer, token), listener)
