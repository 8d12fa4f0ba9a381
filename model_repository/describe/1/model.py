from postmood.serving.models.describe import DescribeModel


class TritonPythonModel(DescribeModel):
    pass
