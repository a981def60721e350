"""Small synthetic files of each format, all holding the same twelve spots."""

import csv
import io
from dataclasses import fields

import numpy as np
import openpyxl

from gibbscal.io import read

LAYOUT = [(block, row, column) for block in (1, 2) for row in (1, 2) for column in (1, 2, 3)]
IDS = [f"b{block}_r{row}_c{column}" for block, row, column in LAYOUT]
PROBES = ["NA", "001", "1E5", "MARCH1", "1.10", "TRUE", *(f"p{n}" for n in range(6))]
NAMES = ["Hélène", "kinase, putative", "5' end", "a;b", "µ chain", *(f"g{n}" for n in range(7))]
CY3 = 300.25 + 411 * np.arange(12)
CY5 = 9000.5 - 523 * np.arange(12)
CY3_BG, CY5_BG = 40.0 + np.arange(12), 70.0 - np.arange(12)
MEDIAN = -7  # added to each mean
FLAGGED, SATURATED = np.arange(12) == 4, np.arange(12) == 9


def build_rows(columns):
    """Return the header and the rows of a mapping of columns, as text."""
    cells = [
        [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        for values in columns.values()
    ]
    return [list(columns), *map(list, zip(*cells, strict=True))]


def build_position_columns(*headers):
    return dict(zip(headers, zip(*LAYOUT, strict=True), strict=True))


def build_genepix(green="532", red="635"):
    columns = build_position_columns("Block", "Row", "Column") | {"Name": NAMES, "ID": PROBES}
    for tag, mean, background in ((red, CY5, CY5_BG), (green, CY3, CY3_BG)):
        columns[f"F{tag} Median"] = mean + MEDIAN
        columns[f"F{tag} Mean"] = mean
        columns[f"B{tag} Median"] = background
        columns[f"F{tag} % Sat."] = 12 * SATURATED
        columns[f"F{tag} Mean - B{tag}"] = mean - background
    return build_rows(columns | {"F Pixels": [80] * 12, "Flags": -50 * FLAGGED})


def build_agilent():
    columns = {
        "FEATURES": ["DATA"] * 12,
        "FeatureNum": range(1, 13),
        "Row": np.arange(12) // 4 + 1,
        "Col": np.arange(12) % 4 + 1,
        "ControlType": [1, -1, *[0] * 10],
        "ProbeName": PROBES,
        "GeneName": NAMES,
    }
    for tag, median, background in (("g", CY3, CY3_BG), ("r", CY5, CY5_BG)):
        columns[f"{tag}MedianSignal"] = median
        columns[f"{tag}BGMedianSignal"] = background
        columns[f"{tag}IsSaturated"] = 1 * SATURATED
    return build_rows(columns | {"rIsFeatNonUnifOL": 1 * FLAGGED, "IsManualFlag": [0] * 12})


def build_spot():
    columns = {"indexs": range(12), "grid.r": [1] * 12} | build_position_columns(
        "grid.c", "spot.r", "spot.c"
    )
    columns |= {"area": [90] * 12, "Gmean": CY3, "Rmean": CY5, "morphG": CY3_BG, "morphR": CY5_BG}
    return build_rows(columns | {"badspot": 1 * FLAGGED})


def build_gal():
    return build_rows(
        build_position_columns("Block", "Row", "Column") | {"ID": PROBES, "Name": NAMES}
    )


def build_table():
    columns = {"id": PROBES, "name": NAMES}
    for array, scale in (("one", 1), ("two", 2)):
        columns |= {f"{array}.Cy3.fg": scale * CY3, f"{array}.Cy3.bg": CY3_BG}
        columns |= {f"{array}.Cy5.fg": scale * CY5, f"{array}.Cy5.bg": CY5_BG}
    return build_rows(columns)


def build_targets():
    return [["Array", "Cy3", "Cy5"], ["one", "wild type", "mutée"], ["two", "mutée", "wild type"]]


ROWS = {
    builder.__name__.removeprefix("build_"): builder
    for builder in (build_genepix, build_agilent, build_spot, build_gal, build_table, build_targets)
}
PREAMBLES = {
    "genepix": [["ATF", "1.0"], ["2", "17"], ["Type=GenePix Results 3"], ["Wavelengths=635\t532"]],
    "gal": [["ATF", "1.0"], ["2", "5"], ["Type=GenePix ArrayList V1.0"], ["BlockCount=2"]],
    "agilent": [
        ["TYPE", "text", "integer"],
        ["FEPARAMS", "Protocol_Name", "Scan_NumChannels"],
        ["DATA", "made up", "2"],
        ["*"],
        ["TYPE", *["integer"] * 4, "text", "text", *["float", "float", "boolean"] * 2],
    ],
}


def change_first_value(rows):
    """Return the rows of another array, in which only the first spot's Cy3 value differs."""
    return [[cell.replace("300.25", "301.25") for cell in row] for row in rows]


def format_text(rows, delimiter="\t", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return stream.getvalue()


def build_workbook(rows):
    """Return an Excel file with the rows on its second worksheet, under a title."""
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the experiment"])
    sheet = book.create_sheet()
    for row in [["A title"], [], *rows]:
        sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def format_clean_text(kind):
    return format_text([*PREAMBLES.get(kind, []), *ROWS[kind]()])


def write_file(path, content):
    """Write rows, text or bytes."""
    content = format_text(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_scan_targets(directory, *contents):
    """Write a targets sheet for scanner files with these contents."""
    files = [
        write_file(directory / f"scan{n}.txt", content).name
        for n, content in enumerate(contents, 1)
    ]
    rows = [["FileName", "Cy3", "Cy5"], *([file, "a", "b"] for file in files)]
    return write_file(directory / "targets.txt", rows)


def read_as_kind(kind, directory, content, **options):
    """Read the study in which `content` is the file of this kind, and any other file is clean."""
    if kind == "gal":
        return read(
            write_scan_targets(directory, build_spot()),
            gal=write_file(directory / "names.txt", content),
        )
    if kind not in ("table", "targets"):
        return read(write_scan_targets(directory, content), **options)
    contents = {"targets": build_targets(), "table": build_table(), kind: content}
    return read(
        *(write_file(directory / f"{key}.txt", rows) for key, rows in contents.items()), **options
    )


def get_study_values(study):
    """Return a study's fields without its provenance, sorted by array and by spot id."""
    study = study.select(np.argsort(study.arrays))
    order = np.argsort(study.ids)
    values = {field.name: getattr(study, field.name) for field in fields(study)}
    values |= values.pop("annotation")
    values["layout"] = None if study.layout is None else study.layout.T
    del values["checksums"], values["statistic"]
    return {
        name: repr(value[..., order].tolist()) if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }


def read_pair(directory, targets, table, **options):
    return read(
        write_file(directory / "t.txt", targets), write_file(directory / "v.txt", table), **options
    )


def format_imagene(signal=CY3, method="auto", flags=FLAGGED * 2):
    columns = {"": [""] * 12, "Field": ["A"] * 12, "Meta Row": [1] * 12}
    columns |= build_position_columns("Meta Column", "Row", "Column") | {"Gene ID": PROBES}
    columns |= {"Flag": flags, "Signal Mean": signal}
    columns |= {"Background Mean": CY3_BG + 1, "Background Median": CY3_BG}
    preamble = [["Begin Header"], ["", "", "Segmentation Method", method], ["Begin Raw Data"]]
    return format_text([*preamble, *build_rows(columns), ["End Raw Data"], ["End of File"]])


def format_scanarray(cy3_channel=1):
    preamble = [["BEGIN IMAGE INFO"], ["ImageID", "Channel", "Image", "Fluorophore"]]
    columns = {"Array Row": [1] * 12}
    columns |= build_position_columns("Array Column", "Spot Row", "Spot Column")
    for channel, dye, signal, background in (
        (cy3_channel, "Cyanine 3", CY3, CY3_BG),
        (3 - cy3_channel, "Cyanine 5", CY5, CY5_BG),
    ):
        preamble.append(["-1", f"CH{channel}", "Cyanine 5 first.tif", dye])
        columns |= {f"Ch{channel} Mean": signal, f"Ch{channel} B Median": background}
    rows = build_rows(columns | {"Flags": np.where(FLAGGED, 4, 2 + np.arange(12) % 2)})
    return format_text([*preamble, ["END IMAGE INFO"], ["BEGIN DATA"], *rows, ["END DATA"]], ",")


def format_smd(signal="CH{}I_MEAN", background="CH{}B_MEDIAN", flag="FLAG"):
    columns = {"Spot": range(1, 13), "Gene Symbol": NAMES}
    columns |= {signal.format(1): CY3, background.format(1): CY3_BG}
    columns |= {signal.format(2): CY5, background.format(2): CY5_BG, flag: 1 * FLAGGED}
    preamble = [["!Exptid=1"], ["!Channel 1 Description=pool"], ["!Channel 2 Description=tumour"]]
    return format_text([*preamble, *build_rows(columns)])


def build_series_matrix(values, **attributes):
    """Return the rows of a series matrix. Each keyword is a !Sample_ line."""
    accessions = [f"GSM{index + 1}" for index in range(len(values))]
    attributes = {"geo_accession": accessions, "platform_id": ["GPL1"] * len(values), **attributes}
    return [
        ["!Series_title", "An example"],
        [],
        *([f"!Sample_{key}", *cells] for key, cells in attributes.items()),
        ["!series_matrix_table_begin"],
        ["ID_REF", *accessions],
        *([f"p{index}", *map(str, row)] for index, row in enumerate(np.transpose(values).tolist())),
        ["!series_matrix_table_end"],
    ]


def format_dataset(values, value_type="count"):
    """Return a GDS file of two samples."""
    rows = (f"p{index}\tg{index}\t{a}\t{b}\n" for index, (a, b) in enumerate(np.transpose(values)))
    return (
        f"^DATASET = GDS1\n!dataset_value_type = {value_type}\n"
        "^SUBSET = GDS1_1\n!subset_description = treated\n!subset_sample_id = GSM2\n"
        "!subset_type = agent\n^DATASET = GDS1\n#GSM1 = Value for GSM1: first; src: liver\n"
        f"!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\n{''.join(rows)}!dataset_table_end\n"
    )


PLATFORM = (
    "^PLATFORM = GPL1\n#ID = the probe\n!platform_table_begin\n"
    "ID\tCONTROL_TYPE\tGENE_SYMBOL\np1\tFALSE\tTnf\np0\tpos\n!platform_table_end\n"
)


def format_family(values, definition="log2 ratio"):
    """Return a two-channel SOFT family file. Every second sample has its rows reversed."""
    text = f"^SERIES = GSE1\n!Series_title = An example\n{PLATFORM}"
    for index, row in enumerate(values):
        lines = [f"p{spot}\t{value}\t7\n" for spot, value in enumerate(row)][:: (-1) ** index]
        text += (
            f"^SAMPLE = GSM{index + 1}\n!Sample_source_name_ch1 = Cy5 mutant\n"
            "!Sample_source_name_ch2 = Cy3 pool\n!Sample_platform_id = GPL1\n"
            f"#VALUE = {definition}\n!sample_table_begin\nID_REF\tVALUE\tRAW\n{''.join(lines)}"
            "!sample_table_end\n"
        )
    return text


def build_maxquant(measurements):
    """Return a proteinGroups table whose last three rows are to be excluded."""
    count = len(next(iter(measurements.values())))
    columns = {
        "Protein IDs": [f"P{index};Q{index}" for index in range(count)],
        "Majority protein IDs": [f"P{index}" for index in range(count)],
        "Fasta headers": [f"sp|P{index}|X OS=Mus GN=Gene{index} PE=1" for index in range(count)],
        "Razor + unique peptides": range(1, count + 1),
        **{header: list(map(str, values)) for header, values in measurements.items()},
    }
    for offset, header in enumerate(
        ("Reverse", "Potential contaminant", "Only identified by site")
    ):
        columns[header] = ["+" * (index == count - 1 - offset) for index in range(count)]
    return build_rows(columns | {"id": range(count)})


def build_diann(values):
    columns = {"Protein.Group": [f"P{index}" for index in range(len(values[0]))]}
    columns["Protein.Names"] = columns["Genes"] = [f"Gene{n}" for n in range(len(values[0]))]
    paths = (r"D:\data\wt_1.raw", "/data/ko_1.d")
    return build_rows(columns | {p: list(map(str, v)) for p, v in zip(paths, values, strict=True)})


def build_fragpipe(values):
    """Return a combined_protein table whose last row is a contaminant with the first's id."""
    numbers = range(len(values[0]) - 1)
    columns = {
        "Protein": [*(f"sp|P{n}|X" for n in numbers), "contam_sp|P0|X"],
        "Protein ID": [*(f"P{n}" for n in numbers), "P0"],
        "Entry Name": ["X"] * len(values[0]),
        "Gene": [*(f"Gene{n}" for n in numbers), ""],
    }
    for run, row in zip(("wt_1", "ko_1"), values, strict=True):
        columns[f"{run} Intensity"] = [str(2 * value) for value in row]
        columns[f"{run} MaxLFQ Intensity"] = list(map(str, row))
    return build_rows(columns)


PROTEIN_TARGETS = "Array,Sample\nwt_1,a\nko_1,b\n"
GEO_TARGETS = "Array,Sample\nGSM1,a\nGSM2,b\n"
TABLE_FORMATS = {
    "series matrix": (GEO_TARGETS, lambda v: format_text(build_series_matrix(v))),
    "data set": (GEO_TARGETS, format_dataset),
    "family": (GEO_TARGETS, format_family),
    "MaxQuant": (
        PROTEIN_TARGETS,
        lambda v: format_text(
            build_maxquant({"LFQ intensity wt_1": v[0], "LFQ intensity ko_1": v[1]})
        ),
    ),
    "DIA-NN": (PROTEIN_TARGETS, lambda v: format_text(build_diann(v))),
    "FragPipe": (PROTEIN_TARGETS, lambda v: format_text(build_fragpipe(v))),
}
