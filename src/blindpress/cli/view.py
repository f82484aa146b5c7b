"""blindpress view"""

import secrets

from blindpress import extras
from blindpress.batch import locate
from blindpress.cli import keyring, listening, messages
from blindpress.cli.options import KeyFile, Threads
from blindpress.errors import UsageError
from blindpress.parallel import thread_count


def run(
    store: str, /, *, key: KeyFile, model: keyring.ModelFile = None, port: listening.Port = 0, threads: Threads = None
) -> None:
    """Look at what is stored, in a page that only you can open. Nothing decrypted is written to disk.

    Parameters
    ----------
    store
        A folder, or a URL such as s3://bucket/photos.
    port
        By default, any that is free.
    """
    extras.require("fastapi", "service")
    from blindpress.viewer.app import create_app
    from blindpress.viewer.pictures import load_kernels

    folder, token = locate(store), secrets.token_urlsafe(24)
    if not ((stat := folder.stat()) and stat.folder):
        raise UsageError(f"there is no folder at {store}", "give the folder that holds the encrypted files")
    app = create_app(folder, keyring.load_models(key, model), token, thread_count(threads))
    listener = listening.listen("127.0.0.1", port)
    load_kernels()
    # The browser is not started for the owner: its arguments, and so the token, would be visible to other users.
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
    messages.say("open that address in a browser, and keep it to yourself; Ctrl-C stops the viewer")
    listening.serve(app, listener)
