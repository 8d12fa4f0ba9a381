from postmood.serving.steps import OcrModel


class TritonPythonModel(OcrModel):
    pass
