"""Python imports this at its start, since xrun puts this folder first on PYTHONPATH.

It loads the bridge, takes the folder off the path, and runs the sitecustomize that it has hidden.
"""

import os
import sys

_folder = os.path.dirname(__file__)
try:
    if sys.hexversion >= 0x03090000 and os.environ.get("XRUN_BRIDGE"):
        __import__("_xrun.start")
except Exception as error:
    sys.stderr.write("xrun: this Python cannot load the bridge: " + repr(error) + "\n")

sys.path[:] = [entry for entry in sys.path if entry != _folder]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
    if os.environ.get("XRUN_WARM", "").startswith("serve"):
        try:
            __import__("_xrun.warm_server", fromlist=["Server"]).Server().run()
        except BaseException:
            os._exit(1)  # a server must never go on to the script
