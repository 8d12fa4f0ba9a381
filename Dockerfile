# The image has CUDA 13, which needs NVIDIA driver 580 or later.
FROM nvcr.io/nvidia/tritonserver:26.07-py3

# Tesseract's models, for the scripts that PP-OCR lacks. The program itself comes with the tesserocr wheel.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tesseract-ocr-eng tesseract-ocr-ben tesseract-ocr-rus \
    tesseract-ocr-ara tesseract-ocr-hin tesseract-ocr-tha tesseract-ocr-kor \
    && rm -rf /var/lib/apt/lists/*

# postmood gets an environment of its own, so that none of the image's packages is replaced or mixed with ours.
# Triton's Python backend takes the environment of the first Python on PATH.
RUN virtualenv /opt/postmood/venv
ENV PATH=/opt/tritonserver/bin:/opt/postmood/venv/bin:$PATH

# A plan is tied to the exact TensorRT version, so the builder's is the image's own, which it names in TRT_VERSION.
COPY pyproject.toml README.md constraints.txt /opt/postmood/
COPY src /opt/postmood/src
RUN pip install --no-cache-dir --constraint /opt/postmood/constraints.txt \
    "/opt/postmood[tensorrt]" "tensorrt-cu13==${TRT_VERSION%%[+-]*}.*" \
    && install -d -o 1000 -g 1000 /var/cache/postmood

# Encoders, OCR models and engines are fetched or built at the first start, and kept here.
ENV HOME=/var/cache/postmood POSTMOOD_CACHE=/var/cache/postmood
VOLUME /var/cache/postmood
USER 1000
EXPOSE 8000 8001 8002
HEALTHCHECK --start-period=30m CMD ["postmood", "probe", "--timeout", "25"]
CMD ["postmood", "serve", "--target", "tensorrt", "--host", "0.0.0.0"]
