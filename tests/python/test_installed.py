"""What `cmake --install` gives, used from projects of their own."""

import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from onnx_models import Sketch
from pictures import colour_classifier, plain_picture, rows_detector

if not (BUILD / "cmake_install.cmake").exists():
    pytest.skip("the program is not in its build folder", allow_module_level=True)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it is installed, so that nothing can lean on its path."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


def test_a_cmake_project_builds_and_runs_the_examples(prefix, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path, "--target", "example_detect", "example_classify")
    photo = plain_picture(tmp_path / "blue.png", (0, 0, 255))
    detector = rows_detector(tmp_path / "boxes.onnx", [[8, 8, 32, 32, 0.9, 16]])
    assert run(tmp_path / "example_detect", detector, photo, tmp_path / "out.png") == "dog 0.90\n"
    classifier = colour_classifier(tmp_path / "colours.onnx")
    assert run(tmp_path / "example_classify", classifier, photo).startswith("2 0.98\n")
    assert "dog" in run(prefix / "bin/tercel", "detect", detector, photo)


def test_the_c_library_shows_its_functions_alone(prefix):
    [library] = prefix.glob("lib*/**/libtercel.so")
    symbols = run("nm", "-D", "--defined-only", "--just-symbols", library).split()
    header = (prefix / "include/tercel/c_api.h").read_text()
    assert symbols and all(f" {symbol}(" in header for symbol in symbols)


def test_the_c_api(prefix, tmp_path):
    [library] = prefix.glob("lib*/**/libtercel.so")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{prefix}/include"]
    linking = [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-ltercel"]
    source = Path(__file__).with_name("c_api_test.c")
    run("cc", *flags, source, "-o", tmp_path / "test", *linking)

    sketch = Sketch()
    doubled = sketch.Mul(sketch.input(sketch.values(1, 2), ["batch", 2]), 2.0)
    doubler = sketch.save(tmp_path / "doubler.onnx", doubled)
    detector = rows_detector(tmp_path / "boxes.onnx", [[8, 8, 32, 32, 0.75, 1]])
    run(tmp_path / "test", doubler, detector, tmp_path / "saved.tercel")


def test_missing_packages_are_named_in_one_line(tmp_path):
    (tmp_path / "usr/include/fmt").mkdir(parents=True)
    (tmp_path / "usr/include/fmt/format.h").touch()
    bare = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DTERCEL_CUDA=OFF", *bare]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    assert "sudo apt-get install libprotozero-dev libxxhash-dev nlohmann-json3-dev" in message
