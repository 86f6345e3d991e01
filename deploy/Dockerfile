# Build from the top of the repository: docker build -f deploy/Dockerfile -t order-recalc .
FROM python:3.13-slim AS build
RUN python -m venv /opt/order-recalc
COPY requirements.txt /source/
RUN /opt/order-recalc/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN /opt/order-recalc/bin/pip install --no-cache-dir -c /source/requirements.txt "/source[stripe]"

FROM python:3.13-slim
COPY --from=build /opt/order-recalc /opt/order-recalc
RUN useradd --create-home --uid 10001 app
USER app
WORKDIR /home/app
ENV PATH=/opt/order-recalc/bin:$PATH PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["order-recalc", "serve", "--host", "0.0.0.0"]
