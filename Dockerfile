FROM nvcr.io/nvidia/tritonserver:26.07-py3

# Tesseract's models, for Bengali memes. The program itself comes with the tesserocr wheel.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tesseract-ocr-ben tesseract-ocr-eng \
    && rm -rf /var/lib/apt/lists/*

# Triton's Python backend runs the system Python, so postmood is installed there. A plan is tied to
# the exact TensorRT version, so the builder's is the image's own, which it names in TRT_VERSION.
# Debian's copies of a few dependencies cannot be uninstalled by pip, hence --ignore-installed.
COPY pyproject.toml README.md constraints.txt /opt/postmood/
COPY src /opt/postmood/src
RUN pip install --no-cache-dir --ignore-installed --constraint /opt/postmood/constraints.txt \
    "/opt/postmood[tensorrt]" "tensorrt-cu13==${TRT_VERSION%%[+-]*}.*" \
    && install -d -o 1000 -g 1000 /var/cache/postmood

# Encoders, OCR models and engines are fetched or built at the first start, and kept here.
ENV HOME=/var/cache/postmood POSTMOOD_CACHE=/var/cache/postmood
VOLUME /var/cache/postmood
USER 1000
EXPOSE 8000 8001 8002
HEALTHCHECK --start-period=30m CMD ["postmood", "probe", "--timeout", "25"]
CMD ["postmood", "serve", "--target", "tensorrt", "--host", "0.0.0.0"]
