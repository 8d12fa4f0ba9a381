from postmood.serving.models.steps import PrepareModel


class TritonPythonModel(PrepareModel):
    pass
