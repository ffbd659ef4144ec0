from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLabel

from fewshift_app.launch import main


def test_open_demo_opens_the_demo(launch, tmp_path, monkeypatch, shapes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewshift_app.workspace.data.demo_dataset", lambda context: shapes)
    data = launch("demo").workspace.data
    assert (data.source, data.dataset) == ("demo", shapes)


def test_the_window_says_that_its_home_cannot_be_written(qtbot, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Not even root can make a folder in a file.
    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path / "file" / "home"))
    monkeypatch.setenv("FEWSHIFT_DEVICE", "cpu")
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda seconds: None)
    shown = []

    def read_and_close():
        dialog = QApplication.activeModalWidget()
        shown.extend(label.text() for label in dialog.findChildren(QLabel))
        dialog.confirm.click()

    QTimer.singleShot(0, read_and_close)
    assert main([]) == 2
    assert f"Cannot write to {tmp_path / 'file' / 'home'}" in shown[1]
