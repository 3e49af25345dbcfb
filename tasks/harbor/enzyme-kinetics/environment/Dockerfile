FROM proctor-sandbox
WORKDIR /app
COPY rates.csv .
