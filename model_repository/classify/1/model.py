from postmood.serving.models.steps import ClassifyModel


class TritonPythonModel(ClassifyModel):
    pass
