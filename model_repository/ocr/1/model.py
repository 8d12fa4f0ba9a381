from postmood.serving.models.steps import OcrModel


class TritonPythonModel(OcrModel):
    pass
