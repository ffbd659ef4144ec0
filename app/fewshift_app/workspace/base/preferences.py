"""The user's choices that hold for every project."""

from PySide6.QtCore import QSettings

from fewshift.storage.home import data_folder


class Preferences:
    def __init__(self) -> None:
        self._stored = QSettings(str(data_folder() / "choices-v1.ini"), QSettings.Format.IniFormat)
        self.agreed_downloads = set(str(self._stored.value("downloads", "")).split())
        """Repositories of the Hub."""

    @property
    def own_backbone(self) -> str:
        """For the user's own photos, in place of the method's default."""
        return str(self._stored.value("backbone", ""))

    def prefer_backbone(self, name: str) -> None:
        self._stored.setValue("backbone", name)
        self._stored.sync()

    @property
    def device(self) -> str:
        """As ``--device`` takes it. It belongs to this machine, so no project holds it."""
        return str(self._stored.value("device", "auto"))

    def prefer_device(self, name: str) -> None:
        self._stored.setValue("device", name)
        self._stored.sync()

    def is_unfolded(self, name: str) -> bool:
        return bool(self._stored.value(f"unfolded/{name}", False, bool))

    def set_unfolded(self, name: str, is_unfolded: bool) -> None:
        self._stored.setValue(f"unfolded/{name}", is_unfolded)

    def agree_to_download(self, repository: str) -> None:
        self.agreed_downloads.add(repository)
        self._stored.setValue("downloads", " ".join(sorted(self.agreed_downloads)))
        self._stored.sync()
