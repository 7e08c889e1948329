# For webhooks, health checks or the API on a host, replace the next line with:
# web: env LOOPLINE_HTTP_HOST=0.0.0.0 loopline bot
bot: loopline bot
worker: loopline worker
