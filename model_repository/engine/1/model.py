from postmood.serving.models.engine import EngineModel


class TritonPythonModel(EngineModel):
    pass
