"""Programs that were written for earlier releases still build and run."""

import subprocess
import sys

import onnx
import pytest
from conftest import BUILD, ROOT
from pictures import Net, colour_classifier, plain_picture, rows_detector

RELEASED = ROOT / "tests/released"


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def folder(tmp_path):
    """With the files that tests/released/README.md lists."""
    net = Net(["batch", 2], "x")
    net.save(tmp_path / "double.onnx", y=net("Mul", "x", 2.0))
    net = Net([1], "x")
    net.save(tmp_path / "scale.onnx", y=net("Scale", "x", domain="com.example", factor=3.0))
    model = onnx.load(tmp_path / "scale.onnx")
    model.opset_import.add(domain="com.example", version=1)
    onnx.save(model, tmp_path / "scale.onnx")
    colour_classifier(tmp_path / "colours.onnx")
    rows_detector(tmp_path / "boxes.onnx", [[8, 8, 32, 32, 0.75, 16], [40, 40, 60, 60, 0.5, 0]])
    plain_picture(tmp_path / "blue.png", (0, 0, 255))
    return tmp_path


def test_python(folder):
    assert run(folder, sys.executable, RELEASED / "first.py") == "ok\n"


def test_c_and_cpp(folder):
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("the program is not in its build folder")
    run(folder, "cmake", "--install", BUILD, "--prefix", "prefix")
    run(folder, "cmake", "-S", RELEASED, "-B", "build", f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    run(folder, "cmake", "--build", "build")
    for program in ("first_c", "first_cpp"):
        assert run(folder, folder / "build" / program) == "ok\n"
