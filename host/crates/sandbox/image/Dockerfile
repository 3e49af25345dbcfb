# The default image, on a pulled base. bootstrap.sh makes the same files with no registry,
# and they are imported with this file's ENV, LABEL and CMD lines.
FROM mambaorg/micromamba:2.3.2 AS micromamba

FROM debian:bookworm-slim
COPY . /recipe
COPY --from=micromamba /bin/micromamba /recipe/micromamba
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /recipe/packages apt-get install -y --no-install-recommends \
    && bash /recipe/configure.sh

ENV PATH=/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
ENV LANG=C.UTF-8
ENV TZ=UTC
ENV DEBIAN_FRONTEND=noninteractive
ENV MAMBA_ROOT_PREFIX=/opt/conda
ENV BASH_ENV=/etc/profile.d/conda.sh
# Raise this with any change to what the image holds: an image of a lower revision is rebuilt.
LABEL proctor.recipe=2
CMD ["bash"]
