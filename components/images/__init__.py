"""Turns a collection of files into a manifest of distinct, labelled and split images. It knows neither TFX nor a root.

    listing     lists and fingerprints the files, and decodes no picture
    objects     gives each listed picture its boxes, if the settings need them
    formats/    finds the records in each kind of file
    infer/      decides, once, the settings that were left out
    select/     applies the settings: which images are taken, their labels, and which are test images
    decode/     turns records into pixels, and caches them
    split       drops duplicates, and decides which images are held out

`gathering` does all of it for a run. `examining` and `sampling` decode only a few images.
"""
