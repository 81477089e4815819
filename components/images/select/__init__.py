"""How a collection is read: which files are its images, and where their labels, split and groups come from.

A reading is a few explicit `data` settings. The functions that apply them look at one image at a time, so that adding
files never changes how earlier ones are read. The functions that choose them look at the whole collection.
"""
