"""How a model file names its kind of grammar and its composer, which may be a reader's own."""

import warnings
from typing import Any

from clm_lite.batched.composers import Composer, PaperComposer, RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.batched.sparse import SparseGrammar
from clm_lite.formats.model_file import Fields, Tensors, part_of
from clm_lite.models.own_composer import ComposerKind, check_settings, class_of, make_composer

# The book's own classes, by their names in a file. A reader's class is saved as "own".
CLASSES: dict[str, dict[str, type]] = {
    "grammar": {"dense": DenseGrammar, "factored": FactoredGrammar, "sparse": SparseGrammar},
    "composer": {"paper": PaperComposer, "rich": RichComposer},
}


def name_class(part: str, used: type) -> Fields:
    """The fields that say which class the grammar or the composer has."""
    for name, known in CLASSES[part].items():
        if used is known:
            return {part: name}
    return {part: "own", f"{part}_class": used.__name__}


def find_class(part: str, fields: Fields, given: Any) -> Any:
    """The reverse of ``name_class``. A file holds no code, so a reader's class must be given."""
    if fields[part] != "own":
        return CLASSES[part][fields[part]]
    name = fields[f"{part}_class"]
    if given is None:
        raise ValueError(f"a file holds no code, so open it with load(path, {part}={name})")
    given_name = getattr(class_of(given), "__name__", name)
    if given_name != name:
        warnings.warn(f"it was trained with {name}, and not with {given_name}", stacklevel=2)
    return given


def composer_record(composer: Composer | None) -> tuple[Fields, Tensors]:
    if composer is None:
        return {"composer": None}, {}
    fields = name_class("composer", type(composer))
    if fields["composer"] == "own":
        fields["dim"] = composer.dim
        if composer.made_with:
            fields["composer_settings"] = dict(composer.made_with)
    return fields, composer.state_dict(prefix="composer.")


def recorded_composer(
    fields: Fields, tensors: Tensors, words: int, own: ComposerKind | None
) -> Composer | None:
    """The reverse of ``composer_record``, for a vocabulary of this many words."""
    if not fields["composer"]:
        return None
    composer_class = find_class("composer", fields, own)
    if fields["composer"] != "own":
        return composer_class(**part_of("composer", tensors))
    composer = make_composer(composer_class, words, fields["dim"])
    check_settings(composer, fields.get("composer_settings", {}))
    composer.load_state_dict(part_of("composer", tensors))
    return composer
