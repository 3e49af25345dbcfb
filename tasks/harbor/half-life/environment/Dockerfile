FROM proctor-sandbox
WORKDIR /app
COPY counts.csv .
