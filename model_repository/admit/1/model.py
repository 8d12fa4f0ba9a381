from postmood.serving.admission import AdmitModel


class TritonPythonModel(AdmitModel):
    pass
