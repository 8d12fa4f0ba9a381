from postmood.serving.steps import ClassifyModel


class TritonPythonModel(ClassifyModel):
    pass
