"""Lines, zones and events, and where they go. tests/analytics has the rules' finer points."""

import json
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from functools import partial

import numpy as np
import pytest
from browser import browsing
from PIL import Image
from servers import MOSQUITTO, Broker, Webhook, free_port, is_listening, wait_for
from test_deepstream import ini
from videos import RED, Running, box_at, frame_with, needs_gstreamer, read_video, square_detector

import tercel as package

DOOR = ["--line", "door=100,0,100,120"]
SHELF = ["--zone", "shelf=130,40,200,40,200,120,130,120"]
CROSSING = {"type": "cross", "id": 1, "label": "red", "name": "door"}
STORY = ["appear", "cross", "enter", "leave", "cross"]


def pictures(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def model(tmp_path):
    (tmp_path / "labels.txt").write_text("red\ngreen\n")
    path = square_detector(tmp_path / "squares.onnx")
    return ["--model", path, "--labels", tmp_path / "labels.txt", "--input-rate", "10"]


@pytest.fixture
def walk(tmp_path):
    """A square whose foot goes from x = 20 to 170 and back, by 10 in each of 30 frames."""
    lefts = [*range(5, 155, 10), *range(155, 5, -10)]
    return pictures(tmp_path / "walk", [frame_with((RED, box_at(x, 50))) for x in lefts])


def events_of(lines):
    return [event for line in lines for event in line.get("events", [])]


def fetch(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, headers=headers), timeout=60)


@pytest.mark.parametrize("interval", [0, 2])
def test_events_and_counts_are_in_the_lines(tercel, model, walk, interval):
    lines = tercel.json("stream", *model, walk, *DOOR, *SHELF, "--interval", interval)
    assert events_of(lines) == [
        {"type": "appear", "id": 1, "label": "red"},
        {**CROSSING, "direction": "out"},
        {"type": "enter", "id": 1, "label": "red", "name": "shelf"},
        {"type": "leave", "id": 1, "label": "red", "name": "shelf"},
        {**CROSSING, "direction": "in"},
    ]
    assert "events" not in lines[0] and "events" in lines[9]
    assert lines[15]["zones"]["shelf"]["red"]["inside"] == 1
    assert lines[-1]["lines"] == {"door": {"red": {"in": 1, "out": 1}}}
    assert lines[-1]["zones"]["shelf"]["red"]["dwell"] == pytest.approx(0.9, abs=0.11)


def test_each_stream_has_its_own_and_they_are_drawn(tercel, model, walk):
    result = tercel("stream", *model, walk, walk, *SHELF, "--line", "door@1=100,0,100,120",
                    "-o", "last%s.png")  # fmt: skip
    assert "stream 1: door: red 1 in, 1 out\n" in result.stderr
    assert "stream 0: door" not in result.stderr
    first, second = (np.array(Image.open(tercel.folder / f"last{i}.png")) for i in range(2))
    assert tuple(second[100, 100]) == (255, 214, 10) and tuple(first[100, 100]) == (60, 60, 60)
    assert tuple(first[100, 130]) == (50, 215, 230)
    assert "frame 9: red #1 crosses door, out\n" in tercel("stream", *model, walk, *DOOR).stdout


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--line", "1,2,3,4"], 2, "has no name"),
        (["--zone", "a=1,2,3,4"], 2, "three corners"),
        ([*DOOR, *DOOR], 2, "two lines are named 'door'"),
        (["--line", "a@1=1,2,3,4"], 2, "is for stream 1"),
        ([*DOOR, "--no-track"], 2, "need the tracker"),
        (["-o", "mqtt://me:s3cret@localhost"], 1, "name a topic"),
        (["-o", "http://localhost:1/hook?key=s3cret"], 1, "write webhook:URL"),
        (["-o", "webhook:localhost/s3cret"], 1, "webhook:https://HOST/PATH"),
        (["-o", "http://0.0.0.0:0"], 1, "token"),
        (["-o", "rtsp://0.0.0.0:8554/a"], 1, "a user and a password"),
    ],
)
def test_mistakes_are_explained(tercel, model, flags, status, words):
    error = tercel.error("stream", *model, "test://64x64", "--frames", 1, *flags, status=status)
    assert words in error and "s3cret" not in error


def test_nvdsanalytics_configs_are_read(tercel, model, walk):
    region = "roi-S=260;80;400;80;400;240;260;240"
    shapes = ini(
        tercel.folder / "app/shapes.txt",
        property="enable=1 config-width=400 config-height=240 osd-mode=2 display-font-size=12",
        line_crossing_stream_0="enable=1 line-crossing-East=0;9;50;0;200;0;200;99 extended=1 "
        "line-crossing-West=50;0;0;9;200;0;200;99 mode=loose class-id=-1",
        roi_filtering_stream_0=f"enable=1 {region} inverse-roi=0 class-id=1",
        overcrowding_stream_0=f"enable=1 {region} object-threshold=1",
        roi_filtering_stream_1="enable=0 roi-X=0;0",
    )
    app = ini(
        tercel.folder / "app/app.txt",
        source0="enable=1 type=2 uri=file://../walk",
        nvds_analytics="enable=1 config-file=shapes.txt",
    )
    for flags in (["--config", shapes, walk], ["--config", app]):
        result = tercel("stream", *model, *flags, "--json")
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        names = [it["name"] for it in events_of(lines)[1:]]
        assert names == ["East", "S-overcrowding", "S-overcrowding", "West"]
        assert lines[15]["crowded"] == ["S-overcrowding"] and "no effect" not in result.stderr


@needs_gstreamer
def test_the_people_in_a_real_video_are_counted(tercel, data):
    """A woman comes in at the lower left, stands at a table and leaves to the right. A man follows,
    and is still there at the end."""
    flags = ["--classes", "person", "--line", "middle=384,0,384,432", "--interval", 4]
    flags += ["--line", "door=300,0,300,432"]  # Both cross it within 0.3 s of coming into view.
    flags += ["--line", "exit=600,0,600,432", "--zone", "table=380,250,540,250,540,432,380,432"]
    model, video = data / "darknet/yolo-fastest-1.1.cfg", data / "video/people.mp4"
    last = tercel.json("stream", "--model", model, video, *flags)[-1]
    assert last["lines"] == {
        "middle": {"person": {"in": 0, "out": 2}},
        "door": {"person": {"in": 0, "out": 2}},
        "exit": {"person": {"in": 0, "out": 1}},
    }
    dwell = pytest.approx(18.6, abs=0.6)
    assert last["zones"]["table"]["person"] == {"inside": 1, "entered": 2, "dwell": dwell}


def test_python_tracks_and_counts(model, walk):
    predictor = package.Predictor(model[1], device="cpu")
    tracker = package.Tracker()
    analytics = package.Analytics(
        lines={"door": (100, 0, 100, 120)},
        zones={"shelf": [(130, 40), (200, 40), (200, 120), (130, 120)]},
    )
    events = []
    for frame in range(30):
        assert list(tracker.update(predictor(walk / f"{frame}.png")).ids) == [1]
        events += analytics.update(tracker, frame / 10)
    assert [it.type for it in events] == STORY
    assert (events[1].direction, events[3].dwell) == ("out", pytest.approx(0.8))
    assert analytics.counts["lines"] == {"door": {"person": {"in": 1, "out": 1}}}
    assert tuple(analytics.draw(frame_with())[100, 100]) == (255, 214, 10)
    assert 0 < tracker.predict(frame_with()).boxes[0, 0] < 15  # It goes on to the left.
    assert len(tracker.update([])) == 0 and tracker.tracks[0].misses == 1
    with pytest.raises(package.BadInputError, match="door: it has 3 numbers"):
        package.Analytics(lines={"door": (1, 2, 3)})


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    broker = Broker(tmp_path)
    yield broker
    broker.stop()


def test_events_wait_for_a_broker_that_is_down(tercel, model, walk, broker):
    broker.stop()
    with Running(tercel, *model, walk, *DOOR, *SHELF, "-o", broker.address()) as run:
        wait_for(lambda: len(run.lines) == 30)
        broker.start()
        notes = run.process.stderr.read()
    assert "; trying again" in notes and "5 events delivered, 0 dropped" in notes
    assert "s3cr" not in notes
    messages = broker.messages(5)
    assert [(it["type"], it["sequence"]) for it in messages] == list(
        zip(STORY, range(1, 6), strict=True)
    )
    assert messages[1].items() > {**CROSSING, "stream": 0, "frame": 9, "seconds": 0.9}.items()
    assert messages[3]["dwell"] == 0.8


def test_deepstreams_broker_sink_is_mqtt(tercel, model, walk, broker):
    login = f"username={broker.USER} password={broker.PASSWORD}"
    ini(tercel.folder / "login.txt", message_broker=login)
    config = ini(
        tercel.folder / "app.txt",
        source0="enable=1 type=2 uri=file://walk",
        tracker="enable=1",
        sink0="enable=1 type=6 msg-broker-proto-lib=/opt/libnvds_mqtt_proto.so topic=site/events "
        f"msg-broker-conn-str=127.0.0.1;{broker.port} msg-broker-config=login.txt",
    )
    assert "s3cr" not in tercel("stream", *model, "--config", config, "--dry-run").stdout
    tercel("stream", *model, "--config", config)
    assert broker.messages(1)[0]["type"] == "appear"


def test_a_webhook_is_tried_again_unless_it_refuses_the_event(tercel, model, walk):
    tercel.env["no_proxy"] = "*"
    with Webhook(503, 204, 400) as hook:
        address = f"webhook:http://me:s3cr@t@127.0.0.1:{hook.server_port}/s3cret/a.json"
        notes = tercel("stream", *model, walk, *DOOR, *SHELF, "-o", address).stderr
    assert [message["sequence"] for _, _, message in hook.received] == [1, 3, 4, 5]
    path, headers, _ = hook.received[0]
    assert (path, headers["Content-Type"]) == ("/s3cret/a.json", "application/json")
    assert headers["Authorization"] == "Basic bWU6czNjckB0"
    assert "4 events delivered, 1 dropped" in notes and "s3cr" not in notes


@needs_gstreamer
def test_clips_surround_events_and_keep_to_their_budget(tercel, model):
    nothing, square = frame_with(), frame_with((RED, box_at(20, 50)))
    scene = pictures(tercel.folder / "scene", [nothing] * 20 + [square] * 20 + [nothing] * 45)
    clips = tercel.folder / "clips"
    flags = ["stream", *model, scene, "--clips", clips, "--clip-before", 1, "--clip-after", 0.5]
    tercel(*flags)
    first, second = sorted(clips.iterdir())
    frames, rate = read_video(first)
    assert [it[65, 35, 0] > 150 for it in frames] == [False] * 9 + [True] * 7 and rate == 10
    assert first.name.endswith("-stream0-frame11.mp4") and len(read_video(second)[0]) == 16

    mine = shutil.copy(first, clips / "mine.mp4")
    second.chmod(0o444)
    budget = 4.5 * first.stat().st_size
    for _ in range(3):
        tercel(*flags, "--clip-budget", max(budget / 1e6, 0.01))
    rest = set(clips.iterdir()) - {mine, second}
    assert mine.exists() and second.exists() and not first.exists()
    assert 0 < sum(it.stat().st_size for it in rest) <= budget


def test_the_page_has_status_metrics_and_pictures_for_those_with_the_token(tercel, model, walk):
    port, key = free_port(), {"Authorization": "Bearer s3cret"}
    url = f"http://127.0.0.1:{port}"
    tercel.env["TERCEL_TOKEN"] = "s3cret"
    with Running(tercel, *model, walk, "--loop", "-1", "--realtime", *DOOR, "-o", url) as run:
        run.wait_for_frames(0, 1)
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            request = "GET /streams/0.mjpg HTTP/1.1\r\nHost: localhost\r\nAuthorization: {}\r\n\r\n"
            stalled.sendall(request.format(key["Authorization"]).encode())
            crossings = 'crossings_total{stream="0",line="door",label="red",direction="out"} 1'
            wait_for(lambda: crossings in fetch(f"{url}/metrics", **key).read().decode())
            assert b"multipart/x-mixed-replace" in stalled.recv(200)
        status = json.load(fetch(f"{url}/status", **key))
        assert status["streams"][0]["health"] == "running"
        assert status["events"][-1]["type"] == "appear"
        assert Image.open(fetch(f"{url}/streams/0.jpg", **key)).size == (640, 384)
        for path, headers, code in (("/", {}, 401), ("/streams/1.jpg", key, 404)):
            with pytest.raises(urllib.error.HTTPError, match=str(code)):
                fetch(url + path, **headers)
        assert "s3cret" not in run.interrupt()


def drag(browser, selector, start, end):
    """The mouse, between two points of an element, given as shares of its width and height."""
    area = browser.evaluate(f"$('{selector}').getBoundingClientRect().toJSON()")
    for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
        place = {"x": area["x"] + x * area["width"], "y": area["y"] + y * area["height"]}
        browser.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_sees_frames_and_counts_change_and_draws(tercel, model, walk):
    url, name = f"http://127.0.0.1:{free_port()}", "<img src=x>"
    flags = ["--loop", "-1", "--realtime", "--line", f"{name}=100,0,100,120", "-o", url]
    with Running(tercel, *model, walk, *flags, "--input-rate", "30") as run:
        run.wait_for_frames(0, 1)
        with pytest.raises(urllib.error.HTTPError, match="403"):
            fetch(f"{url}/streams/0.jpg", Host="elsewhere.example")
        with browsing(tercel.folder) as browser:
            browser.open(url)
            picture = "tiles[0]?.picture && tiles[0].canvas.toDataURL()"
            for script in (picture, "document.querySelector('.counts').innerText"):
                before = wait_for(partial(browser.evaluate, script))
                wait_for(partial(browser.evaluate, f"({script}) !== {json.dumps(before)}"))
            wait_for(lambda: f"crossed {name}" in browser.evaluate("document.body.innerText"))
            assert browser.evaluate("document.images.length") == 0

            drag(browser, "canvas", (0.25, 0.25), (0.5, 0.995))
            drag(browser, "#zone", (0.5, 0.5), (0.5, 0.5))
            for corner in ((0.6, 0.5), (0.9, 0.5), (0.9, 0.75), (0.6, 0.5)):
                drag(browser, "canvas", corner, corner)
            drawn = browser.evaluate("document.querySelector('#flags').innerText")
    assert drawn == "--line line1=50,30,100,120 --zone zone1=120,60,180,60,180,90"


@needs_gstreamer
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg is not installed")
def test_rtsp_serves_each_stream_to_those_with_the_password(tercel, model, walk):
    port = free_port()

    def play(login, path):
        url = f"rtsp://{login}127.0.0.1:{port}/{path}"
        words = f"ffmpeg -v error -probesize 32 -i {url} -frames 1 -f rawvideo -pix_fmt rgb24 -"
        return subprocess.run(words.split(), capture_output=True, timeout=120)

    flags = ["--loop", "-1", "--realtime", "--input-rate", "30", *DOOR]
    address = f"rtsp://me:s3cret@localhost:{port}/camera%s"
    with Running(tercel, *model, walk, walk, *flags, "-o", address) as run:
        wait_for(lambda: is_listening(port))
        for path in ("camera0", "camera1"):
            frame = np.frombuffer(play("me:s3cret@", path).stdout, np.uint8).reshape(120, 200, 3)
            assert frame[100, 100, 0] > 180 and frame[100, 50, 0] < 80
        for login in ("", "me:wrong@"):
            assert b"401" in play(login, "camera0").stderr
        notes = run.interrupt()
    assert "s3cret" not in notes and "GStreamer" not in notes


@needs_gstreamer
def test_rtp_goes_to_its_receiver(tercel, model, walk):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(60)
        tercel("stream", *model, walk, "-o", f"rtp://localhost:{receiver.getsockname()[1]}")
        header = receiver.recv(2000)
    assert (header[0] >> 6, header[1] & 127) == (2, 96)
