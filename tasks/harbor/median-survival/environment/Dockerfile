FROM proctor-sandbox
RUN useradd --create-home analyst
WORKDIR /home/analyst
COPY trial.csv .
