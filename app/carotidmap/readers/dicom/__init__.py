"""DICOM: image series, segmentations (SEG) and structure sets (RTSTRUCT). No identifier is kept."""
