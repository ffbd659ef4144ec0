"""What a copy into class folders would write, before it does."""

from collections import Counter
from pathlib import Path

from PySide6.QtWidgets import QWidget

from fewshift.data.names import counted
from fewshift.labelling.sorting import CopyPlan
from fewshift_app.widgets.dialogs import Dialog
from fewshift_app.widgets.parts import Table
from fewshift_app.workspace import Workspace


class CopyPreview(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, plan: CopyPlan) -> None:
        new = [copy for copy in plan.copies if not copy.is_there]
        remarks = {
            "Numbered or respelled, to keep names valid and apart": sum(
                copy.target.name != Path(copy.photo.path).name for copy in new
            ),
            "Earlier copies to move, as their class or name has changed": len(plan.outdated),
            "Already there": len(plan.copies) - len(new),
            "Left out, being unreadable or not yet labelled": len(plan.left_out),
        }
        lines = [f"Into {plan.folder}", "The originals stay as they are; nothing is overwritten."]
        lines += (f"{text}: {counted(count, 'photo')}." for text, count in remarks.items() if count)
        table = Table("Folders", ["Folder", "Confirmed", "Predicted"])
        verb = f"Copy {counted(len(new), 'photo')}"
        super().__init__(parent, "Copy into class folders", "\n".join(lines), verb, table)
        self.table = table
        counts = Counter((copy.photo.label, copy.photo.status) for copy in plan.copies)
        table.set_rows(
            (
                folder.name + (f"  (for {name})" if name not in (None, folder.name) else ""),
                f"{counts[name, 'confirmed']:,}",
                f"{counts[name, 'predicted']:,}",
            )
            for name, folder in plan.folders.items()
        )
        table.align_right(1, 2)
        self.confirm.setEnabled(bool(new or plan.outdated))
        self.accepted.connect(lambda: workspace.labelling.copy(plan))
        self.resize(540, 440)
