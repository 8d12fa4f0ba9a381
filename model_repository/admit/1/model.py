from postmood.serving.models.admission import AdmitModel


class TritonPythonModel(AdmitModel):
    pass
