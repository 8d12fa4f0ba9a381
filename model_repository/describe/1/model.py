from postmood.serving.describe import DescribeModel


class TritonPythonModel(DescribeModel):
    pass
