import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.helpers import EXAMPLES, ROOT


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_one_top_level_package(wheel):
    names = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"postmood"}


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_predicts(wheel, tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    venv.create(tmp_path)
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)
    # The dependencies are borrowed; a plain path entry does not bring the checkout's editable install with it.
    [site_packages] = tmp_path.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = [tmp_path / "bin" / "python", "-c", "import postmood; print(postmood.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(site_packages))
    predict = [tmp_path / "bin" / "postmood", "predict", "--image", EXAMPLES / "sunny.jpg"]
    assert "BEST DAY EVER" in subprocess.check_output(predict, cwd=tmp_path, text=True)


def test_the_client_extra_has_no_torch_and_works_on_numpy_2(wheel, server, tmp_path):
    venv.create(tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", f"{wheel}[client]", "numpy>=2"], check=True)
    assert "torch" not in subprocess.check_output([*pip, "list"], text=True)
    for address in (server.grpc, server.http):
        predict = [tmp_path / "bin" / "postmood", "predict", "--image", EXAMPLES / "sunny.jpg", "--server", address]
        assert "BEST DAY EVER" in subprocess.check_output(predict, cwd=tmp_path, text=True)
