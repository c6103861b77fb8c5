"""GStreamer's RTSP server, showing a red picture on loopback until it is killed.

    python rtsp_server.py PORT USER PASSWORD

It prints its port, which is a free one if PORT is 0.
"""

import ctypes
import sys

LIBRARY = "libgstrtspserver-1.0.so.0"
PIPELINE = (
    "( videotestsrc is-live=true pattern=red ! video/x-raw,format=I420,width=200,height=120,"
    "framerate=20/1 ! x264enc tune=zerolatency key-int-max=5 ! rtph264pay name=pay0 pt=96 )"
)


def serve(port, user, password):
    library = ctypes.CDLL(LIBRARY)

    def call(name, *arguments):
        function = getattr(library, name)
        function.restype = ctypes.c_void_p
        words = [it.encode() if isinstance(it, str) else it for it in arguments]
        return ctypes.c_void_p(function(*words))

    string, boolean, over_tcp = ctypes.c_size_t(64), ctypes.c_size_t(20), 4
    call("gst_init", None, None)
    factory = call("gst_rtsp_media_factory_new")
    call("gst_rtsp_media_factory_set_launch", factory, PIPELINE)
    call("gst_rtsp_media_factory_set_protocols", factory, over_tcp)
    rights = ["media.factory.access", boolean, 1, "media.factory.construct", boolean, 1]
    call("gst_rtsp_media_factory_add_role", factory, "viewer", *rights, None)
    guard = call("gst_rtsp_auth_new")
    token = call("gst_rtsp_token_new", "media.factory.role", string, "viewer", None)
    call("gst_rtsp_auth_add_basic", guard, call("gst_rtsp_auth_make_basic", user, password), token)

    server = call("gst_rtsp_server_new")
    call("gst_rtsp_server_set_address", server, "127.0.0.1")
    call("gst_rtsp_server_set_service", server, port)
    call("gst_rtsp_server_set_auth", server, guard)
    mounts = call("gst_rtsp_server_get_mount_points", server)
    call("gst_rtsp_mount_points_add_factory", mounts, "/camera", factory)
    call("gst_rtsp_server_attach", server, None)
    print(library.gst_rtsp_server_get_bound_port(server), flush=True)
    call("g_main_loop_run", call("g_main_loop_new", None, 0))


if __name__ == "__main__":
    serve(*sys.argv[1:])
