"""The importers, which turn each library's estimators and files into models.

`load` is the way in. It has `registry` choose an importer, has `differential` compare the result
with the source, and has `declarations` describe the features. `pipelines` folds a Pipeline's steps
into the model at its end.

The *source* is the trained object or file that the user gives. A model is right only if it predicts
what its source predicts.
"""
