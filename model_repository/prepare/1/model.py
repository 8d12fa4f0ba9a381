from postmood.serving.steps import PrepareModel


class TritonPythonModel(PrepareModel):
    pass
